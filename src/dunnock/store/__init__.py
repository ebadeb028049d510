"""What a survey keeps. Its tables are exports of this, and are never read back.

`journal` is the database, with every recording and guess. `results` is its part that readers see: the recordings as
placed, and the detections with their ids. `descriptions` and `decisions` have files of their own, which the manual
promises. Only `migrations` knows what earlier releases wrote.
"""
