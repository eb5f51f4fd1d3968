"""The index on a Qdrant server, which any number of replicas may share.

Every replica applies every change. A point never changes, so their writes agree. Each build is a
collection, and its mark is the payload of point 0. That puts the mark in every snapshot of the
server, together with the points that it describes.
"""
