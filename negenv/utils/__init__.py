"""General helpers with no negotiation logic: files, stored names, schemas, packaged resources and devices."""
