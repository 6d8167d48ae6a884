"""The suite and the manual that a wheel carries, and that a checkout has at its root."""

from pathlib import Path


def bundled_suite() -> Path:
    """The folder of the suite that ships with the package: in a checkout, the repository's root."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def manual_page(name: str) -> Path:
    """Such as `plugins`, for a message that sends the user there."""
    return bundled_suite() / "docs" / f"{name}.md"
