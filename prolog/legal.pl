% Twenty elements of a divorce case, which a sentence may each state or not.
%
% The 166 rules are model-written, from the names of the labels. No lawyer has checked them, and
% some are wrong.

symbol(label(L), [no, yes]) :- element(L, _).
symbol_network(label(_), text).

has(L) :- label(L, yes).

% In the order of the data's DV1 to DV20.
element(children, "婚后有子女").
element(custody, "限制行为能力子女抚养").
element(joint_property, "有夫妻共同财产").
element(child_support, "支付抚养费").
element(real_estate, "不动产分割").
element(separation, "婚后分居").
element(second_suit, "二次起诉离婚").
element(monthly_support, "按月给付抚养费").
element(divorce_granted, "准予离婚").
element(joint_debt, "有夫妻共同债务").
element(premarital_property, "婚前个人财产").
element(statutory_divorce, "法定离婚").
element(neglect, "不履行家庭义务").
element(child_outside_marriage, "存在非婚生子").
element(assistance, "适当帮助").
element(agreement_breach, "不履行离婚协议").
element(damages, "损害赔偿").
element(two_years_apart, "感情不和分居满二年").
element(child_with_other, "子女随非抚养权人生活").
element(personal_property, "婚后个人财产").

% One label implies another.
0.5 :: inconsistent :- has(custody), \+ has(children).
0.5 :: inconsistent :- has(child_support), \+ has(children).
0.5 :: inconsistent :- has(child_support), \+ has(custody).
0.5 :: inconsistent :- has(monthly_support), \+ has(child_support).
0.5 :: inconsistent :- has(monthly_support), \+ has(children).
0.5 :: inconsistent :- has(monthly_support), \+ has(custody).
0.5 :: inconsistent :- has(real_estate), \+ has(joint_property).
0.5 :: inconsistent :- has(two_years_apart), \+ has(separation).
0.5 :: inconsistent :- has(child_with_other), \+ has(children).
0.5 :: inconsistent :- has(child_with_other), \+ has(custody).
0.5 :: inconsistent :- has(child_outside_marriage), \+ has(children).
0.5 :: inconsistent :- has(statutory_divorce), \+ has(divorce_granted).
0.5 :: inconsistent :- has(divorce_granted), \+ has(statutory_divorce).
0.5 :: inconsistent :- has(two_years_apart), \+ has(statutory_divorce).
0.5 :: inconsistent :- has(personal_property), \+ has(joint_property).
0.5 :: inconsistent :- has(premarital_property), \+ has(joint_property).
0.5 :: inconsistent :- has(joint_debt), \+ has(joint_property).
0.5 :: inconsistent :- has(children), \+ has(custody).
0.5 :: inconsistent :- has(child_support), \+ has(monthly_support).
0.5 :: inconsistent :- has(joint_property), \+ has(real_estate).
0.5 :: inconsistent :- has(separation), \+ has(two_years_apart).
0.5 :: inconsistent :- has(second_suit), \+ has(separation).

% Two labels exclude each other.
0.5 :: inconsistent :- has(child_outside_marriage), has(children).
0.5 :: inconsistent :- has(premarital_property), has(personal_property).
0.5 :: inconsistent :- has(second_suit), has(divorce_granted).
0.5 :: inconsistent :- has(agreement_breach), has(divorce_granted).
0.5 :: inconsistent :- has(agreement_breach), has(second_suit).
0.5 :: inconsistent :- has(agreement_breach), has(separation).
0.5 :: inconsistent :- has(second_suit), has(joint_property).
0.5 :: inconsistent :- has(second_suit), has(custody).
0.5 :: inconsistent :- has(second_suit), has(child_support).
0.5 :: inconsistent :- has(separation), has(real_estate).
0.5 :: inconsistent :- has(separation), has(joint_debt).
0.5 :: inconsistent :- has(separation), has(monthly_support).
0.5 :: inconsistent :- has(divorce_granted), has(joint_property).
0.5 :: inconsistent :- has(divorce_granted), has(joint_debt).
0.5 :: inconsistent :- has(statutory_divorce), has(joint_property).
0.5 :: inconsistent :- has(statutory_divorce), has(child_support).
0.5 :: inconsistent :- has(neglect), has(joint_property).
0.5 :: inconsistent :- has(neglect), has(divorce_granted).
0.5 :: inconsistent :- has(damages), has(children).
0.5 :: inconsistent :- has(damages), has(real_estate).
0.5 :: inconsistent :- has(assistance), has(joint_debt).
0.5 :: inconsistent :- has(joint_debt), has(children).
0.5 :: inconsistent :- has(premarital_property), has(children).
0.5 :: inconsistent :- has(real_estate), has(child_support).

% A label needs one of some phrases.
0.5 :: inconsistent :-
    has(children),
    \+ mentions("子"), \+ mentions("女"), \+ mentions("孩"), \+ mentions("抚养").
0.5 :: inconsistent :-
    has(custody),
    \+ mentions("抚养"), \+ mentions("抚育"), \+ mentions("生活").
0.5 :: inconsistent :-
    has(joint_property),
    \+ mentions("财产"), \+ mentions("分割"), \+ mentions("共同"), \+ mentions("所有"), \+ mentions("房").
0.5 :: inconsistent :- has(child_support), \+ mentions("费").
0.5 :: inconsistent :-
    has(real_estate),
    \+ mentions("房"), \+ mentions("楼"), \+ mentions("宅").
0.5 :: inconsistent :-
    has(separation),
    \+ mentions("分居"), \+ mentions("分开"), \+ mentions("离家").
0.5 :: inconsistent :- has(second_suit), \+ mentions("诉"), \+ mentions("判决").
0.5 :: inconsistent :-
    has(monthly_support),
    \+ mentions("每月"), \+ mentions("按月"), \+ mentions("/月").
0.5 :: inconsistent :- has(divorce_granted), \+ mentions("准"), \+ mentions("支持").
0.5 :: inconsistent :-
    has(joint_debt),
    \+ mentions("债"), \+ mentions("借"), \+ mentions("贷"), \+ mentions("欠").
0.5 :: inconsistent :- has(premarital_property), \+ mentions("婚前"), \+ mentions("嫁").
0.5 :: inconsistent :- has(statutory_divorce), \+ mentions("破裂"), \+ mentions("婚姻法").
0.5 :: inconsistent :- has(neglect), \+ mentions("不"), \+ mentions("未").
0.5 :: inconsistent :-
    has(child_outside_marriage),
    \+ mentions("非婚"), \+ mentions("同居"), \+ mentions("生").
0.5 :: inconsistent :-
    has(assistance),
    \+ mentions("帮助"), \+ mentions("补偿"), \+ mentions("困难"), \+ mentions("补助").
0.5 :: inconsistent :- has(agreement_breach), \+ mentions("协议"), \+ mentions("约定").
0.5 :: inconsistent :-
    has(damages),
    \+ mentions("赔偿"), \+ mentions("损害"), \+ mentions("损失").
0.5 :: inconsistent :- has(two_years_apart), \+ mentions("分居").
0.5 :: inconsistent :-
    has(child_with_other),
    \+ mentions("随"), \+ mentions("抚养"), \+ mentions("生活").
0.5 :: inconsistent :- has(personal_property), \+ mentions("个人").

% Phrases imply a label.
0.5 :: inconsistent :- mentions("婚生"), \+ has(children).
0.5 :: inconsistent :- mentions("生育"), \+ has(children).
0.5 :: inconsistent :- mentions("生一"), \+ has(children).
0.5 :: inconsistent :- mentions("育有"), \+ has(children).
0.5 :: inconsistent :- mentions("子女"), \+ has(children).
0.5 :: inconsistent :- mentions("女儿"), \+ has(children).
0.5 :: inconsistent :- mentions("儿子"), \+ has(children).
0.5 :: inconsistent :- mentions("孩子"), \+ has(children).
0.5 :: inconsistent :- mentions("抚养"), \+ has(children).
0.5 :: inconsistent :- mentions("抚养"), \+ has(custody).
0.5 :: inconsistent :- mentions("抚养权"), \+ has(custody).
0.5 :: inconsistent :- mentions("由原告"), mentions("抚养"), \+ has(custody).
0.5 :: inconsistent :- mentions("由被告"), mentions("抚养"), \+ has(custody).
0.5 :: inconsistent :- mentions("随"), mentions("生活"), \+ has(custody).
0.5 :: inconsistent :- mentions("抚养费"), \+ has(custody).
0.5 :: inconsistent :- mentions("共同财产"), \+ has(joint_property).
0.5 :: inconsistent :- mentions("分割"), \+ has(joint_property).
0.5 :: inconsistent :- mentions("共同所有"), \+ has(joint_property).
0.5 :: inconsistent :- mentions("归"), mentions("所有"), \+ has(joint_property).
0.5 :: inconsistent :- mentions("共有"), \+ has(joint_property).
0.5 :: inconsistent :- mentions("婚后"), mentions("购"), \+ has(joint_property).
0.5 :: inconsistent :- mentions("抚养费"), \+ has(child_support).
0.5 :: inconsistent :- mentions("抚育费"), \+ has(child_support).
0.5 :: inconsistent :- mentions("生活费"), \+ has(child_support).
0.5 :: inconsistent :- mentions("教育费"), \+ has(child_support).
0.5 :: inconsistent :- mentions("抚养费"), mentions("支付"), \+ has(child_support).
0.5 :: inconsistent :- mentions("房屋"), \+ has(real_estate).
0.5 :: inconsistent :- mentions("房产"), \+ has(real_estate).
0.5 :: inconsistent :- mentions("住房"), \+ has(real_estate).
0.5 :: inconsistent :- mentions("房"), mentions("分割"), \+ has(real_estate).
0.5 :: inconsistent :- mentions("房"), mentions("归"), mentions("所有"), \+ has(real_estate).
0.5 :: inconsistent :- mentions("房"), mentions("共同财产"), \+ has(real_estate).
0.5 :: inconsistent :- mentions("分居"), \+ has(separation).
0.5 :: inconsistent :- mentions("分居至今"), \+ has(separation).
0.5 :: inconsistent :- mentions("分开生活"), \+ has(separation).
0.5 :: inconsistent :- mentions("离家"), \+ has(separation).
0.5 :: inconsistent :- mentions("回娘家"), \+ has(separation).
0.5 :: inconsistent :- mentions("再次"), mentions("离婚"), \+ has(second_suit).
0.5 :: inconsistent :- mentions("不准"), mentions("离婚"), \+ has(second_suit).
0.5 :: inconsistent :- mentions("曾"), mentions("起诉"), \+ has(second_suit).
0.5 :: inconsistent :- mentions("撤诉"), \+ has(second_suit).
0.5 :: inconsistent :- mentions("第二次"), \+ has(second_suit).
0.5 :: inconsistent :- mentions("驳回"), mentions("离婚"), \+ has(second_suit).
0.5 :: inconsistent :- mentions("每月"), mentions("抚养费"), \+ has(monthly_support).
0.5 :: inconsistent :- mentions("按月"), \+ has(monthly_support).
0.5 :: inconsistent :- mentions("每月"), mentions("生活费"), \+ has(monthly_support).
0.5 :: inconsistent :- mentions("每月"), \+ has(monthly_support).
0.5 :: inconsistent :- mentions("准予"), mentions("离婚"), \+ has(divorce_granted).
0.5 :: inconsistent :- mentions("准许"), mentions("离婚"), \+ has(divorce_granted).
0.5 :: inconsistent :- mentions("离婚"), mentions("予以支持"), \+ has(divorce_granted).
0.5 :: inconsistent :- mentions("离婚"), mentions("予以准许"), \+ has(divorce_granted).
0.5 :: inconsistent :- mentions("感情确已破裂"), \+ has(divorce_granted).
0.5 :: inconsistent :- mentions("共同债务"), \+ has(joint_debt).
0.5 :: inconsistent :- mentions("债务"), \+ has(joint_debt).
0.5 :: inconsistent :- mentions("借款"), \+ has(joint_debt).
0.5 :: inconsistent :- mentions("贷款"), \+ has(joint_debt).
0.5 :: inconsistent :- mentions("欠"), \+ has(joint_debt).
0.5 :: inconsistent :- mentions("共同"), mentions("偿还"), \+ has(joint_debt).
0.5 :: inconsistent :- mentions("婚前财产"), \+ has(premarital_property).
0.5 :: inconsistent :- mentions("婚前个人财产"), \+ has(premarital_property).
0.5 :: inconsistent :- mentions("婚前"), mentions("购"), \+ has(premarital_property).
0.5 :: inconsistent :- mentions("嫁妆"), \+ has(premarital_property).
0.5 :: inconsistent :- mentions("陪嫁"), \+ has(premarital_property).
0.5 :: inconsistent :- mentions("第三十二条"), \+ has(statutory_divorce).
0.5 :: inconsistent :- mentions("感情确已破裂"), \+ has(statutory_divorce).
0.5 :: inconsistent :- mentions("调解无效"), \+ has(statutory_divorce).
0.5 :: inconsistent :- mentions("法定"), mentions("离婚"), \+ has(statutory_divorce).
0.5 :: inconsistent :- mentions("不管不问"), \+ has(neglect).
0.5 :: inconsistent :- mentions("不闻不问"), \+ has(neglect).
0.5 :: inconsistent :- mentions("不尽"), mentions("义务"), \+ has(neglect).
0.5 :: inconsistent :- mentions("未尽"), mentions("义务"), \+ has(neglect).
0.5 :: inconsistent :- mentions("家庭"), mentions("责任"), \+ has(neglect).
0.5 :: inconsistent :- mentions("不顾"), \+ has(neglect).
0.5 :: inconsistent :- mentions("非婚生"), \+ has(child_outside_marriage).
0.5 :: inconsistent :- mentions("同居"), mentions("生育"), \+ has(child_outside_marriage).
0.5 :: inconsistent :- mentions("私生"), \+ has(child_outside_marriage).
0.5 :: inconsistent :- mentions("经济帮助"), \+ has(assistance).
0.5 :: inconsistent :- mentions("帮助费"), \+ has(assistance).
0.5 :: inconsistent :- mentions("适当"), mentions("帮助"), \+ has(assistance).
0.5 :: inconsistent :- mentions("生活困难"), \+ has(assistance).
0.5 :: inconsistent :- mentions("经济补偿"), \+ has(assistance).
0.5 :: inconsistent :- mentions("协议"), mentions("未履行"), \+ has(agreement_breach).
0.5 :: inconsistent :- mentions("协议"), mentions("不履行"), \+ has(agreement_breach).
0.5 :: inconsistent :- mentions("协议"), mentions("拒"), \+ has(agreement_breach).
0.5 :: inconsistent :- mentions("离婚协议"), \+ has(agreement_breach).
0.5 :: inconsistent :- mentions("损害赔偿"), \+ has(damages).
0.5 :: inconsistent :- mentions("精神损害"), \+ has(damages).
0.5 :: inconsistent :- mentions("精神损失"), \+ has(damages).
0.5 :: inconsistent :- mentions("赔偿"), \+ has(damages).
0.5 :: inconsistent :- mentions("分居"), mentions("两年"), \+ has(two_years_apart).
0.5 :: inconsistent :- mentions("分居"), mentions("二年"), \+ has(two_years_apart).
0.5 :: inconsistent :- mentions("分居"), mentions("三年"), \+ has(two_years_apart).
0.5 :: inconsistent :- mentions("分居"), mentions("满"), \+ has(two_years_apart).
0.5 :: inconsistent :- mentions("分居"), mentions("多年"), \+ has(two_years_apart).
0.5 :: inconsistent :- mentions("一直随"), \+ has(child_with_other).
0.5 :: inconsistent :- mentions("一直由"), mentions("抚养"), \+ has(child_with_other).
0.5 :: inconsistent :- mentions("变更"), mentions("抚养"), \+ has(child_with_other).
0.5 :: inconsistent :- mentions("现随"), \+ has(child_with_other).
0.5 :: inconsistent :- mentions("个人财产"), \+ has(personal_property).
0.5 :: inconsistent :- mentions("个人所有"), \+ has(personal_property).
