"""An extension of Griffe, which reads the docstrings. It shows code as code only under the heading "Examples"."""

import griffe


class Examples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
