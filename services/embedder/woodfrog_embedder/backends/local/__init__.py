"""A model in this process. Only plain, packed and runtime import torch."""
