"""The one folder that goes on the user's PYTHONPATH. It must hold nothing but `sitecustomize`."""
