"""Generates with language models and Whisper, from the folders that their exporters write.

    chat = twite.generate.Chat("SmolLM2")
    for text in chat.ask("Why is the sky blue?"):
        print(text, end="")

Generator works on token numbers, and needs nothing more. Chat and Transcriber need twite[text].
"""

from ._chat import Chat
from ._generator import Generator
from ._speech import Transcriber

__all__ = ["Chat", "Generator", "Transcriber"]
