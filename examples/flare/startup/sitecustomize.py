"""Loaded by every Python process of the simulator, through PYTHONPATH.

A FLARE client learns its own address by connecting a UDP socket to a fixed outside one, and has no
switch for that. This answers with loopback instead, before the lookup can run.
"""

import importlib.machinery
import sys


class LoopbackAddress:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "nvflare.private.fed.authenticator":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_replace(module):
            load(module)
            if not hasattr(module, "_get_client_ip"):
                raise ImportError("FLARE's address lookup has moved; refusing to run with it.")
            module._get_client_ip = lambda: "127.0.0.1"

        spec.loader.exec_module = load_and_replace
        return spec


sys.meta_path.insert(0, LoopbackAddress)
