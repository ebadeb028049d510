"""Fitting one node of the decision DAG."""
