// SPDX-License-Identifier: GPL-2.0-only
/* A cpufreq driver for guests, which have none. It counts IPv4 packets by the frequency they met.
 */
#include <linux/cpufreq.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/netdevice.h>

#define TOP_KHZ 3000000

static struct cpufreq_frequency_table table[] = {
	{ .frequency = 1000000 },
	{ .frequency = 2000000 },
	{ .frequency = TOP_KHZ },
	{ .frequency = CPUFREQ_TABLE_END },
};

static DEFINE_PER_CPU(unsigned int, current_khz) = TOP_KHZ;

static unsigned int packets_at_top, packets_below_top;
module_param(packets_at_top, uint, 0444);
module_param(packets_below_top, uint, 0444);

static int fake_init(struct cpufreq_policy *policy)
{
	policy->freq_table = table;
	return 0;
}

static int fake_set(struct cpufreq_policy *policy, unsigned int index)
{
	/* A change takes time, so a caller that does not wait for it is caught. */
	usleep_range(50, 100);
	per_cpu(current_khz, policy->cpu) = table[index].frequency;
	return 0;
}

static unsigned int fake_get(unsigned int cpu)
{
	return per_cpu(current_khz, cpu);
}

static struct cpufreq_driver driver = {
	.name = "fake",
	.init = fake_init,
	.verify = cpufreq_generic_frequency_table_verify,
	.target_index = fake_set,
	.get = fake_get,
};

static int count_packet(struct sk_buff *skb, struct net_device *dev, struct packet_type *type,
			struct net_device *original)
{
	if (this_cpu_read(current_khz) == TOP_KHZ)
		packets_at_top++;
	else
		packets_below_top++;
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static struct packet_type tap = {
	.type = cpu_to_be16(ETH_P_IP),
	.func = count_packet,
};

static int __init fake_load(void)
{
	int error = cpufreq_register_driver(&driver);

	if (!error)
		dev_add_pack(&tap);
	return error;
}

static void __exit fake_unload(void)
{
	dev_remove_pack(&tap);
	cpufreq_unregister_driver(&driver);
}

module_init(fake_load);
module_exit(fake_unload);

MODULE_DESCRIPTION("cpufreq driver for tests");
MODULE_LICENSE("GPL");
