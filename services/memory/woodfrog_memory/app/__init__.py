"""The use cases, a file each. They take and return plain values, so every API can share them."""
