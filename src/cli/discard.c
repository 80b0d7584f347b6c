/* `dwell discard` */
#include "base/text.h"
#include "cli/control.h"

static const char help[] = "End the recording in the background, and drop what it holds. Files "
			   "that 'dwell dump' or 'dwell stop' have written stay.";

int dw_command_discard(int argc, char **argv)
{
	g_auto(dw_answer) answer = { 0 };

	if (dw_cli_report(dw_cli_give_order(help, argc, argv, DW_ORDER_DISCARD, &answer)))
		return DW_EXIT_FAILURE;
	if (answer.standing.phase == DW_PHASE_DISCARDED) {
		fputs("dwell: discarded the recording\n", stderr);
		return 0;
	}

	g_autofree char *fate = dw_cli_describe_fate(&answer.standing);
	g_autofree char *shown = dw_text_printable(fate);

	fprintf(stderr, "dwell: nothing was left to discard: %s\n", shown);
	return 0;
}
