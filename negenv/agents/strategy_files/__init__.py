"""The YAML formats of strategies: compositions of components, rule files and selector files."""
