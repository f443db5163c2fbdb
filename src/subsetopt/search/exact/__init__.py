"""Branch and bound on threads or a cluster, and the methods that prove with it."""
