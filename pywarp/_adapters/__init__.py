"""The operators for other libraries, made from the operator table."""
