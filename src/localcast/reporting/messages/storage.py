"""Messages for the diagnostics of stored models and archives."""

from localcast.reporting.messages.style import MessageStyle


def format_stored_text(style: MessageStyle, text: str) -> str:
    """Return a note from a storage format that held sentences instead of codes."""
    return text
