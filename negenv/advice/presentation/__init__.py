"""An `Advice` as text or as an HTML page. Both render the sections that `sections` builds."""
