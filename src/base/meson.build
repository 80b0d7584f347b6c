library_sources += files('cursor.c', 'error.c', 'idmap.c', 'io.c')
library_sources += files('text.c', 'units.c')
