"""Bodies as JSON. Bytes become base64, and a number that is not finite becomes null."""

import msgspec

to_json = msgspec.json.Encoder(enc_hook=repr).encode
