"""A many-to-many market whose parties enter and leave, and negotiate in batches of bilateral threads."""
