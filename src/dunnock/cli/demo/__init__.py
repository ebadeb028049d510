"""`dunnock demo`: the whole way from recordings to results, on invented birds whose every syllable is known."""
