/* Writes the seeds that dwell can make itself. Usage: make_seeds DIRECTORY [FILE TO IMPORT...] */
#include "../unit/specimen.h"
#include "formats/export.h"
#include "formats/import/import.h"
#include "trace/contents.h"
#include "unpacked.h"

static FILE *create(const char *directory, const char *target, const char *name)
{
	g_autofree char *folder = g_build_filename(directory, target, NULL);
	g_autofree char *path = g_build_filename(folder, name, NULL);

	g_mkdir_with_parents(folder, 0777);

	FILE *stream = fopen(path, "we");

	assert_non_null(stream);
	return stream;
}

static void unpack_chunk(int fd, const struct dw_chunk *chunk, FILE *stream)
{
	const struct dw_chunk_header *header = &chunk->header;
	struct unpacked_head head = { header->kind, header->segment, header->sequence,
				      header->from_ns, header->to_ns - header->from_ns };
	g_autoptr(dw_payload) payload = dw_chunk_read(fd, chunk);

	fputs(UNPACKED_CHUNK, stream);
	fwrite(&head, sizeof(head), 1, stream);
	for (uint16_t id = 0; id < DW_COLUMN_COUNT; id++) {
		const struct dw_cursor *column = &payload->by_id[id];

		if (!column->at)
			continue;
		fputs(UNPACKED_COLUMN, stream);
		fwrite(&id, sizeof(id), 1, stream);
		fwrite(column->at, 1, dw_cursor_left(column), stream);
	}
}

static void write_recording(const char *directory, const char *origin, int fd, struct choice choice)
{
	g_autofree char *name = g_strdup_printf("%s-%u-%u", origin, choice.reader, choice.measure);
	FILE *stream = create(directory, "recording", name);
	struct dw_contents contents;

	assert_ok(dw_contents_find(fd, &contents));
	fwrite(&choice, sizeof(choice), 1, stream);
	for (guint i = 0; i < contents.chunks->len; i++)
		unpack_chunk(fd, &g_array_index(contents.chunks, struct dw_chunk, i), stream);
	g_array_unref(contents.chunks);
	fclose(stream);
}

static void write_recordings(const char *directory, int fd)
{
	unsigned first_view = READER_COUNT + g_strv_length((char **)dw_export_formats);

	for (unsigned reader = 0; reader < first_view + g_strv_length((char **)dw_views); reader++)
		write_recording(directory, "specimen", fd, (struct choice){ reader });
	for (unsigned measure = 1; dw_measures[measure]; measure++)
		write_recording(directory, "specimen", fd,
				(struct choice){ READ_VIEWER, measure, measure, 2 * measure });
}

static void write_imported(const char *directory, const char *path, uint8_t reader)
{
	dw_autofd int fd = memfd_create("imported", 0);

	assert_ok(dw_import(path, &(struct dw_import_options){ 0 }, fd));
	write_recording(directory, "imported", fd, (struct choice){ reader });
}

static void write_requests(const char *directory)
{
	for (const struct dw_view *const *view = dw_views; *view; view++) {
		FILE *stream = create(directory, "requests", (*view)->name);

		fprintf(stream, "table?view=%s&function=main&from=2000000&sort=1&search=a&limit=5",
			(*view)->name);
		fclose(stream);
	}
	for (const struct dw_measure *const *measure = dw_measures; *measure; measure++) {
		FILE *stream = create(directory, "requests", (*measure)->name);

		fprintf(stream, "matches?measure=%s&function=main&from=0&to=%lu&width=9&tracks=1,2",
			(*measure)->name, 50 * MS);
		fclose(stream);
	}
}

static void write_export(const char *directory, struct synthetic *specimen,
			 const struct dw_export_format *format)
{
	FILE *stream = create(directory, "import", format->name);

	assert_ok(format->write(new_scan(specimen), &dw_measure_cpu, stream));
	fclose(stream);
}

int main(int argc, char **argv)
{
	g_autoptr(synthetic) specimen = specimen_new(2);
	const char *directory = argv[1];

	write_recordings(directory, specimen->fd);
	for (int i = 2; i < argc; i++)
		write_imported(directory, argv[i], READER_COUNT + i);
	write_export(directory, specimen, &dw_export_pprof);
	write_export(directory, specimen, &dw_export_perfcore);
	write_requests(directory);
	return 0;
}
