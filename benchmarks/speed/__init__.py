"""The measurements behind `demogrid speed`. Each suite takes a scale and yields lines of text."""
