// SPDX-License-Identifier: BSD-3-Clause
/* An ordinary UDP echo server on port 7, which knows nothing of how packets reach it. */
#include <netinet/in.h>
#include <sys/socket.h>

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(7) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	int buffer_bytes = 16 << 20;
	char data[2048];

	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer_bytes, sizeof(buffer_bytes)) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return 1;
	for (;;) {
		socklen_t length = sizeof(address);
		ssize_t size = recvfrom(fd, data, sizeof(data), 0, (void *)&address, &length);

		if (size >= 0)
			sendto(fd, data, size, 0, (void *)&address, length);
	}
}
