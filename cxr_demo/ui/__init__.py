"""The Gradio page and the HTTP routes behind it. No tensors here."""
