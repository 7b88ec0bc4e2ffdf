/* Tells whether a signal came to this process alone, or to the program too.
 *
 * The kernel does not say whether a signal was sent to a process, to its group or to each process
 * of a service. So an idle child, the witness, stands beside the program and reports what it gets:
 * whoever signals the witness has signalled the program as well. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define WITNESS_MOST_SIGHTINGS 32

struct witness {
    int pid; /* 0 if there is none */
    int reports;
    bool has_left_group;
    int awaited_sender; /* until awaited_until_ns, do not wait again for this sender */
    uint64_t awaited_until_ns;
    unsigned next;
    struct sighting {
        int number;
        int sender;
        uint64_t valid_until_ns;
    } sightings[WITNESS_MOST_SIGHTINGS];
};

/* The watched signals must be blocked. `arguments` are the program's. */
void witness_start(struct witness *witness, const sigset_t *watched, char **arguments);

/* Whether the witness got this signal too. May wait a moment for the sender to finish. */
bool witness_saw(struct witness *witness, const siginfo_t *signal);

/* Moves the witness out of the launcher's process group. Call it when the program has left. */
void witness_leave_group(struct witness *witness);

void witness_stop(struct witness *witness);
