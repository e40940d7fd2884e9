"""Figures that are embedded in an HTML page."""

import base64
from io import BytesIO

from matplotlib.figure import Figure


def encode_data_url(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
