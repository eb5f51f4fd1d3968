"""The gRPC edge. Protobuf types stop here."""
