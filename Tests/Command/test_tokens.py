"""The library's tokens and its verifier, against PyJWT."""

import base64
import json

import formats
import jwt
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding


def test_pyjwt_reads_mixed_claims_and_chosen_headers(sh):
    made = json.loads(sh("host-program tokens $HWKEY_TPM"))
    certificate = x509.load_pem_x509_certificate(made["certificate"].encode())
    key = certificate.public_key()
    jwk = jwt.algorithms.ECAlgorithm.to_jwk(key, as_dict=True)
    assert jwt.decode(made["mixed"], key, ["ES256"]) == {
        "sub": 'ünï"code',
        "exp": 4_000_000_000,
        "admin": True,
        "level": 3,
        "share": 0.5,
        "roles": ["a", "b"],
        "cnf": {"jwk": jwk},
        "nested": {"n": 1, "text": "x"},
    }
    proof = jwt.decode_complete(made["dpop"], key, ["ES256"])
    assert proof["header"] == {"alg": "ES256", "typ": "dpop+jwt", "jwk": jwk} and proof["payload"]["iat"] == 1
    chain = [base64.b64encode(certificate.public_bytes(Encoding.DER)).decode()]
    assert jwt.decode_complete(made["chain"], key, ["ES256"])["header"] == {"alg": "ES256", "typ": "JWT", "x5c": chain}
    account, fetch = (
        jwt.api_jws.decode_complete("{protected}.{payload}.{signature}".format(**request), key, ["ES256"])
        for request in made["acme"]
    )
    assert account["header"] == {"alg": "ES256", "jwk": jwk, "nonce": "n", "url": "https://a/b"}
    assert (account["payload"], fetch["payload"], sorted(fetch["header"])) == (
        b"{}",
        b"",
        ["alg", "kid", "nonce", "url"],
    )


def test_the_verifier_judges_pyjwts_tokens(sh):
    key, stranger = (ec.generate_private_key(formats.P256) for _ in range(2))
    public = formats.point(key.public_key()).hex()

    def token(signer=key, algorithm="ES256", headers=None, **changes):
        claims = {"sub": "me", "iss": "us", "aud": "api", "exp": 2000} | changes
        payload = json.dumps({name: value for name, value in claims.items() if value is not ...}).encode()
        return jwt.api_jws.encode(payload, signer, algorithm, headers)

    header, claims, signature = token().split(".")
    strangers_jwk = jwt.algorithms.ECAlgorithm.to_jwk(stranger.public_key(), as_dict=True)
    cases = {
        "me 2000": [token(), f" {token()} ", token(aud=["x", "api"]), token(nbf=1060), token(headers={"kid": "any"})],
        "me 941": [token(exp=941)],
        "expiredToken": [token(exp=940), token(exp=-1)],
        "invalidSignature": [
            token(stranger),
            token(stranger, headers={"jwk": strangers_jwk}),
            token(stranger, exp=1),
            f"{header}.{token(sub='root').split('.')[1]}.{signature}",
            f"{header}.{claims}.",
        ],
        "invalidToken": [
            *(token(None, "none"), token(public, "HS256"), token(headers={"crit": ["exp"]})),
            *(token(iss="them"), token(iss=...), token(aud="other"), token(aud=...), token(aud={"a": "api"})),
            *(token(exp=...), token(exp=None), token(exp="2000"), token(nbf=1061), token(sub=...), token(sub=1)),
            *(f"{token()}==", f"{token()}.", f"{header}.{claims}", f"{header}. {claims}.{signature}", "", ".."),
            jwt.api_jws.encode(b"[]", key, "ES256"),
        ],
    }
    lines = "".join(f"{line}\n" for line in [public, *(line for group in cases.values() for line in group)])
    verdicts = sh("host-program verify-tokens unused", lines.encode()).decode().splitlines()
    assert verdicts == [verdict for verdict, group in cases.items() for _ in group]
