"""What a survey stores. Its CSV tables are exported from here, and are never read back.

`journal` is the database of every recording and prediction. `results` is the part of it that readers see: recordings
with their places, and detections with their ids. `descriptions` and `decisions` have files of their own, which the
manual documents. Only `migrations` knows what earlier releases wrote.
"""
