"""Where `images/`, `bindings/`, matrix.toml and action.yml are: in a wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
IMAGES = SHIPPED / "images"
