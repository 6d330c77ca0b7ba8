"""What the end-to-end and interoperation tests share: a server process, clients and codecs."""
