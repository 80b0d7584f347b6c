#include "background/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

union one_fd {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

bool dw_standing_check(struct dw_standing *standing)
{
	TERMINATE(standing->target);
	TERMINATE(standing->path);
	TERMINATE(standing->partial);
	TERMINATE(standing->error);
	return standing->phase < DW_PHASE_COUNT;
}

bool dw_message_send(int socket, const void *bytes, size_t size, int fd)
{
	union one_fd control = { .room = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ (void *)bytes, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd < 0 ? 0 : sizeof(control),
	};

	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(control.room + CMSG_LEN(0), &fd, sizeof(fd));
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

bool dw_message_receive(int socket, void *bytes, size_t size, int *fd)
{
	union one_fd control = { .room = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd ? CMSG_LEN(sizeof(*fd)) : 0,
	};
	ssize_t received =
		TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));
	bool has_fd = fd && control.header.cmsg_type == SCM_RIGHTS;

	if (has_fd)
		memcpy(fd, control.room + CMSG_LEN(0), sizeof(*fd));
	if (received >= 0)
		errno = received ? EPROTO : ECONNRESET;
	return received == (ssize_t)size && (has_fd || !fd);
}

struct ucred dw_message_peer(int socket)
{
	struct ucred peer = { .uid = (uid_t)-1 };

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}
