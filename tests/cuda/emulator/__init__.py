"""Runs the real .cu sources on the host, behind a stand-in for the few parts of CuPy in use.

PYWARP_EMULATOR holds any of these words:

- ``reversed`` runs blocks, warps and threads from the last to the first;
- ``sanitize`` builds with AddressSanitizer and UBSan, whose library must be preloaded.
"""
