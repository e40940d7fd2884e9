"""`negenv/OneToMany-v0`: a consumer negotiates with several providers, and needs one agreement a service."""
