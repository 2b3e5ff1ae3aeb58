"""Reading a pasted curl command as an endpoint. Nothing in it is run or expanded, and no file that it names is read."""
