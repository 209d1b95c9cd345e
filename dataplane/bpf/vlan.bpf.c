/* tc filters that stand in for VLAN interfaces, on a kernel that was built without 8021q.
 * Each handles one tag, which it is given as the minor number of its classid. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define ID_MASK 0xfff
#define IS_OUTER 0x8000

SEC("pop")
int vlan_pop(struct __sk_buff *frame)
{
    if (!frame->vlan_present || ((frame->vlan_tci ^ frame->tc_classid) & ID_MASK) != 0)
        return TC_ACT_SHOT;
    return bpf_skb_vlan_pop(frame) == 0 ? TC_ACT_UNSPEC : TC_ACT_SHOT;
}

SEC("push")
int vlan_push(struct __sk_buff *frame)
{
    __u16 type = frame->tc_classid & IS_OUTER ? ETH_P_8021AD : ETH_P_8021Q;
    long failed = bpf_skb_vlan_push(frame, bpf_htons(type), frame->tc_classid & ID_MASK);
    return failed ? TC_ACT_SHOT : TC_ACT_UNSPEC;
}
