#include "analysis/labels.h"

#include <string.h>

#include "analysis/slots.h"

static void clear_sum(void *sum)
{
	g_free(((struct dw_label_sum *)sum)->title);
}

static int compare_sums(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_label_sum *)b)->ns,
			  ((const struct dw_label_sum *)a)->ns);
}

GArray *dw_labels_fold(const struct dw_scan *scan, const GArray *by_label, uint64_t whole_ns)
{
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *sums = DW_SLOTS_NEW(struct dw_label_sum);

	g_array_set_clear_func(sums, clear_sum);
	for (unsigned label = 0; label < by_label->len; label++) {
		struct dw_label_sum one = g_array_index(by_label, struct dw_label_sum, label);

		if (!one.process_count)
			continue;

		const char *text = dw_scan_task_name(scan, label);
		g_autofree char *program = g_strdup_printf("%.*s *", (int)strcspn(text, " "), text);
		bool stands_out = dw_label_stands_out(one.ns, whole_ns);
		unsigned place =
			stands_out ? 0 : GPOINTER_TO_UINT(g_hash_table_lookup(places, program));

		if (place) {
			struct dw_label_sum *sum =
				&g_array_index(sums, struct dw_label_sum, place - 1);

			g_free(sum->title);
			*sum = (struct dw_label_sum){ sum->ns + one.ns,
						      sum->running_ns + one.running_ns,
						      sum->process_count + one.process_count,
						      g_steal_pointer(&program) };
			continue;
		}
		one.title = g_strdup(text);
		g_array_append_val(sums, one);
		if (!stands_out)
			g_hash_table_insert(places, g_steal_pointer(&program),
					    GUINT_TO_POINTER(sums->len));
	}
	g_array_sort(sums, compare_sums);
	return sums;
}
