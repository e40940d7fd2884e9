"""A provider's data centre and its demand, as pure functions of tensors.

B is the batch axis, R the resources and H the longest term. Time is in hours, and prices are per hour.
"""
