"""The least-squares numbers of a node. Every linear family takes ranks and branching hints from them."""
