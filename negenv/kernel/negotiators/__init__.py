"""The interfaces of whatever selects actions: tensor code, and Python code on a host."""
