"""Makes the C API's table, the Python bindings and the API reference from the public headers.

`headers` reads the documented declarations into the data of `description`, and each of the other modules
writes one file from that data. CONTRIBUTING.md gives the form of a declaration's comment. The library's build
runs this, so it uses nothing but the standard library.
"""
