"""Methods that find good subsets and prove nothing."""
