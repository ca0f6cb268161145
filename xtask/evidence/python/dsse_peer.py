"""securesystemslib as a DSSE peer. Keys are JWKs given as arguments: test material only.

sign PRIVATE_JWK FILE    prints the envelope of the receipt in FILE
verify PUBLIC_JWK FILE   prints the payload of the envelope in FILE, or exits 3
"""

import base64
import json
import sys
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, SSlibKey

RECEIPT_TYPE = "application/vnd.behalf.receipt+json"


def member(jwk: str, name: str) -> bytes:
    return base64.urlsafe_b64decode(json.loads(jwk)[name] + "=")


def sign(jwk: str, payload: bytes) -> bytes:
    envelope = Envelope(payload, RECEIPT_TYPE, {})
    envelope.sign(CryptoSigner(Ed25519PrivateKey.from_private_bytes(member(jwk, "d"))))
    return json.dumps(envelope.to_dict()).encode()


def verify(jwk: str, text: bytes) -> bytes:
    data = json.loads(text)
    # securesystemslib picks keys by keyid, so the key takes the one in the envelope.
    keyid = data["signatures"][0]["keyid"]
    key = SSlibKey(keyid, "ed25519", "ed25519", {"public": member(jwk, "x").hex()})
    envelope = Envelope.from_dict(data)
    try:
        envelope.verify([key], threshold=1)
    except VerificationError:
        sys.exit(3)
    return envelope.payload


def main() -> None:
    action, jwk, path = sys.argv[1:]
    run = {"sign": sign, "verify": verify}[action]
    sys.stdout.buffer.write(run(jwk, Path(path).read_bytes()))


if __name__ == "__main__":
    main()
