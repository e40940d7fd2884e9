"""A WS-Agreement template with each kind of creation constraint."""

TEMPLATE = """<?xml version="1.0" encoding="UTF-8"?>
<wsag:Template wsag:TemplateId="7" xmlns:wsag="http://schemas.ggf.org/graap/2007/03/ws-agreement"
    xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <wsag:Name>Compute</wsag:Name>
  <wsag:CreationConstraints>
    <wsag:Item wsag:Name="Price">
      <wsag:Location>//Price</wsag:Location>
      <wsag:ItemConstraint><xs:minInclusive value="0.5"/><xs:maxInclusive value="4"/></wsag:ItemConstraint>
    </wsag:Item>
    <wsag:Item wsag:Name="CPUs">
      <wsag:Location>//CPUs</wsag:Location>
      <wsag:ItemConstraint><xs:simpleType><xs:restriction base="xs:integer">
        <xs:minExclusive value="0"/><xs:maxInclusive value="64"/>
      </xs:restriction></xs:simpleType></wsag:ItemConstraint>
    </wsag:Item>
    <wsag:Item wsag:Name="Region">
      <wsag:Location>//Region</wsag:Location>
      <wsag:ItemConstraint>
        <xs:enumeration value="Zürich"/><xs:enumeration value="R&amp;D"/></wsag:ItemConstraint>
    </wsag:Item>
  </wsag:CreationConstraints>
</wsag:Template>
"""
