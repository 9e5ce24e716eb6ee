from support import confined_fuzzing

confined_fuzzing.install()
