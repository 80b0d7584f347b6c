/* Protocol buffers. Messages of one type that follow each other read as one, so they can stream. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Starts a designated initializer, which unlike protobuf-c's own macros can go on with fields. */
#define DW_MESSAGE(type) .base = PROTOBUF_C_MESSAGE_INIT(&type##__descriptor)

/* In such an initializer: a repeated field with one element, which is a message. */
#define DW_ONLY(field, message) \
	.n_##field = 1, .field = (typeof(message) *[]) \
	{ \
		&(message) \
	}

/* The same for a number that is optional, in proto2. */
#define DW_SET(field, value) .has_##field = true, .field = (value)
#define DW_SET_UNLESS_0(field, value) .has_##field = (value) != 0, .field = (value)

static inline void dw_protobuf_append(GString *bytes, const ProtobufCMessage *message)
{
	size_t start = bytes->len;

	g_string_set_size(bytes, start + protobuf_c_message_get_packed_size(message));
	protobuf_c_message_pack(message, (uint8_t *)bytes->str + start);
}
