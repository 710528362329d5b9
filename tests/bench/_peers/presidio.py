"""Presidio's own recognisers, each with its validation and at any score. Gives their spans."""

import json
import sys

import tldextract
from presidio_analyzer import predefined_recognizers as known

RECOGNISERS = {
    "CREDIT_CARD": known.CreditCardRecognizer(),
    "US_SSN": known.UsSsnRecognizer(),
    "IBAN_CODE": known.IbanRecognizer(),
    "EMAIL_ADDRESS": known.EmailRecognizer(),
    "IP_ADDRESS": known.IpRecognizer(),
    "PHONE_NUMBER": known.PhoneRecognizer(),
}


def spans(text: str) -> list[tuple[str, int, int]]:
    return [
        (kind, found.start, found.end)
        for kind, recogniser in RECOGNISERS.items()
        for found in recogniser.analyze(text, [kind], None)
    ]


# Its check of an email's domain would otherwise download the public suffix list.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
print(json.dumps([spans(text) for text in json.load(sys.stdin)]))
