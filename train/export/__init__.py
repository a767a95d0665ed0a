"""Write weights and ONNX graphs, and upload to the Hugging Face Hub."""
