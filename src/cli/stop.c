/* `dwell stop` */
#include "cli/control.h"
#include "cli/recording.h"

static const char help[] =
	"End the recording in the background, and write the file that 'dwell start' named. A "
	"command that it started goes on.";

static struct dw_error *stop(int argc, char **argv)
{
	g_auto(dw_answer) answer = { 0 };
	const struct dw_standing *standing = &answer.standing;

	DW_TRY(dw_cli_give_order(help, argc, argv, DW_ORDER_STOP, &answer));
	if (standing->phase == DW_PHASE_UNSAVED)
		return dw_error_new(
			"%s\nThe recording has ended, and is still in memory: stop again, "
			"or save it with 'dwell dump -o FILE' and then discard it.",
			standing->error);

	g_autofree char *fate = dw_cli_describe_fate(standing);

	/* That it ended a moment before it was told to is no fault of a script's. */
	if (*standing->error || !(answer.was_running || standing->phase == DW_PHASE_ENDED))
		return dw_error_new("%s", fate);
	dw_cli_warn_of_losses(standing->saved.lost);
	dw_cli_announce_file(standing->path, standing->saved);
	return NULL;
}

int dw_command_stop(int argc, char **argv)
{
	return dw_cli_report(stop(argc, argv));
}
