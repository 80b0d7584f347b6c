library_sources += files('cursor.c', 'error.c', 'idmap.c')
