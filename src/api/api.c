#include "api/api.h"

#include <string.h>

const char *dwell_version(void)
{
	return DW_VERSION;
}

const char *dwell_error_message(const struct dwell_error *error)
{
	return ((const struct dw_error *)error)->message;
}

int dwell_error_errno(const struct dwell_error *error)
{
	return ((const struct dw_error *)error)->os_code;
}

void dwell_error_free(struct dwell_error *error)
{
	dw_error_free((struct dw_error *)error);
}

struct dw_error *dw_api_take_options(void *ours, size_t our_size, const void *theirs)
{
	if (!theirs)
		return NULL;

	size_t their_size = *(const size_t *)theirs;

	if (their_size < sizeof(size_t))
		return dw_error_new("the options have no size; set their first member with sizeof");
	for (size_t i = our_size; i < their_size; i++) {
		if (((const char *)theirs)[i])
			return dw_error_new("an option is unknown to libdwell " DW_VERSION
					    "; use a newer library");
	}
	memcpy(ours, theirs, MIN(our_size, their_size));
	return NULL;
}
