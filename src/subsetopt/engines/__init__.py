"""The compiled code: fits, bounds, the tree walk and the tabu search. No kernel lives outside this package."""
