"""The web page at /, and the socket on which it sends a recording to be drawn and analysed."""
