"""The gRPC API. Protobuf types are not used outside this folder."""
