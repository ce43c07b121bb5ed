"""Which certificates a client trusts, and what to do about one that it does not."""

import ssl

# These are OpenSSL's codes for a certificate that is not yet or no longer valid, and for one of another host.
_OUT_OF_DATE, _OF_ANOTHER_HOST = (9, 10), (62, 64)


def client_context(ca_file: str | None = None) -> ssl.SSLContext:
    """Verifies the chain and the host's name, by the same rules on every version of Python. Raises OSError."""
    context = ssl.create_default_context(cafile=ca_file)
    # From 3.13 on, Python refuses a CA without the `keyUsage` extension, which `openssl req -x509` leaves out.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Before 3.13, Python trusts only a root, and not an intermediate CA that it was given.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def explain_distrust(error: BaseException, ca_setting: str = "tls.ca_file in the config") -> str:
    code = getattr(error, "verify_code", None)
    if code in _OUT_OF_DATE:
        mend = "renew it or its CA, or check this machine's clock"
    elif code in _OF_ANOTHER_HOST:
        mend = "put a host in the URL that its subjectAltName lists"
    else:
        mend = f"{ca_setting} must name a file that holds the CA that signed it"
    return f"the certificate is not trusted ({getattr(error, 'verify_message', error)}); {mend}"
