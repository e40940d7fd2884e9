"""The kernel's random number generator, in Python's unbounded integers."""

import hashlib

MODULUS = 2**32


def hash_stream_name(name):
    digest = hashlib.blake2b(repr((name,)).encode(), digest_size=8).digest()
    return int.from_bytes(digest[:4], "little")


def _generate_bits(key, stream_name, counter):
    bits = ((key[0] % MODULUS ^ hash_stream_name(stream_name)) + counter) * 0x9E3779B9 % MODULUS
    bits = (bits ^ bits >> 16 ^ key[1] % MODULUS) * 0x7FEB352D % MODULUS
    bits = (bits ^ bits >> 15) * 0x846CA68B % MODULUS
    return bits ^ bits >> 16


def sample_uniform(key, stream_name, counter=0):
    return (_generate_bits(key, stream_name, counter) >> 8) / 2**24


def fold_in(key, index):
    return [_generate_bits(key, stream_name, index) for stream_name in ("fold low", "fold high")]
