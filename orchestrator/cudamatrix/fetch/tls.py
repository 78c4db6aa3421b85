"""Whom downloads trust: the system's certificate store, as pip does, and every bundle that the user names."""

import os
import ssl
from typing import Any

import truststore
from requests import PreparedRequest
from requests.adapters import HTTPAdapter

from cudamatrix.fetch.hostconfig import pip_settings
from cudamatrix.model.errors import InfrastructureError

_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def named_bundles() -> dict[str, str]:
    """Each setting that names a file or directory of certificates, with its path."""
    settings = {name: os.environ.get(name) for name in _VARIABLES}
    settings["pip's cert"] = pip_settings().get("cert")
    return {name: os.path.expanduser(path) for name, path in settings.items() if path}


class SystemTrust(HTTPAdapter):
    """requests adds its own bundle to the context that it is given."""

    def build_connection_pool_key_attributes(
        self, request: PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": _context()} if verify else pool


def _context() -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name, path in named_bundles().items():
        try:
            if os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError:
            message = f"{name} names {path}, which is missing or holds no certificate"
            raise InfrastructureError(message, "Name a file in PEM format, or remove the setting.") from None
    return context
